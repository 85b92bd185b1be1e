# The yardstick: prints the mean utilisation of each GPU in the log of make-log.awk.
NR > 1 {
    sum[$2] += $3
    count[$2]++
}
END {
    for (gpu = 0; (" " gpu) in count; gpu++)
        print sum[" " gpu] / count[" " gpu]
}
