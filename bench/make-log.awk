# Prints an nvidia-smi CSV log of `rows` rows: 8 GPUs, once a second, each resting now and then.
BEGIN {
    srand(1)
    print "timestamp, index, utilization.gpu [%], memory.used [MiB], power.draw [W]"
    for (row = 0; row < rows; row++) {
        gpu = row % 8
        s = int(row / 8)
        if (gpu == 0)
            stamp = sprintf("2024/03/%02d %02d:%02d:%02d", 1 + s / 86400, s / 3600 % 24,
                            s / 60 % 60, s % 60)
        util = (s + 7 * gpu) % 60 < 5 ? 0 : 80 + int(rand() * 21)
        printf "%s.%03d, %d, %d %%, %d MiB, %.2f W\n", stamp, 100 + gpu, gpu, util,
               30000 + 64 * gpu, 55 + 3 * util + 10 * rand()
    }
}
