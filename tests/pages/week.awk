# A made-up nvidia-smi log: a week of 8 busy GPUs, every 5 s. GPU 5 stalls for the one sample at
# 400,000 s, and nothing was logged from 100,000 s to 110,000 s.
BEGIN {
    print "timestamp, index, utilization.gpu [%], memory.used [MiB], power.draw [W], clocks.sm [MHz]"
    srand(1)
    for (i = 0; i < 997; i++)
        rest[i] = sprintf("%d, %d, %d", 60000 + rand() * 9000, 300 + rand() * 300, 1400 + rand() * 500)
    for (t = 0; t < 604800; t += 5) {
        if (t > 100000 && t < 110000)
            continue
        stamp = sprintf("2025/03/%02d %02d:%02d:%02d.000", 1 + t / 86400, t / 3600 % 24, t / 60 % 60, t % 60)
        for (gpu = 0; gpu < 8; gpu++)
            print stamp ", " gpu ", " (t == 400000 && gpu == 5 ? 0 : 90 + n % 11) ", " rest[n++ % 997]
    }
}
