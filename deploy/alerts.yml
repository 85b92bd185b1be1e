# Prometheus alerts for `gpuwhy serve`. `promtool test rules alerts.test.yml` tests them.
groups:
  - name: gpuwhy-nodes
    rules:
      - alert: GpuExporterGone
        expr: max by (Hostname) (max_over_time(gpuwhy_up[1h])) unless on (Hostname) gpuwhy_up
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "gpuwhy on {{ $labels.Hostname }} is no longer scraped."

      # A text file outlives its writer.
      - alert: GpuExporterFrozen
        expr: max by (Hostname) (time() - gpuwhy_update_timestamp_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "gpuwhy on {{ $labels.Hostname }} has stopped updating its figures."

      - alert: GpuNotAnswering
        expr: max by (Hostname, gpu, UUID) (gpuwhy_sample_age_seconds) > 120
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.Hostname }} gives no readings."

      - alert: GpuDriverUnusable
        expr: max by (Hostname) (gpuwhy_up) == 0 unless on (Hostname) gpuwhy_sample_age_seconds > 120
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The GPUs of {{ $labels.Hostname }} cannot be read. Run gpuwhy doctor there."

      # The finding leaves out Xids that programs cause. The last Xid cannot tell: a failure of the
      # hardware is often followed by 45, as its programs are stopped.
      - alert: GpuXid
        expr: |
          max by (Hostname, gpu, UUID) (DCGM_FI_DEV_XID_ERRORS) != 13 != 31 != 43
            and on (Hostname, UUID) increase(gpuwhy_xid_errors_total[15m]) > 0
            and on (Hostname) gpuwhy_finding{id="gpu-error", severity="error", user=""}
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.Hostname }} reported an error. Its last Xid is {{ $value }}."

      # A job stays `throttled` after its GPU has cooled. A slow link shows only under a job.
      - alert: GpuNodeFinding
        expr: |
          max by (Hostname, id) (gpuwhy_finding{id=~"throttled|orphan", severity!="info", user=""}
            or gpuwhy_finding{id="slow-link", severity!="info"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.Hostname }} has the finding {{ $labels.id }}. Run gpuwhy there."

  - name: gpuwhy-jobs
    rules:
      # A finding can be about an earlier pause, so a job that works again is left alone. In a text
      # file that is no longer written, every job seems to have stopped working.
      - alert: GpuJobIdle
        expr: |
          max by (hpc_job, user, namespace, pod, container, command, id) (
            gpuwhy_finding{id=~"never-used|idle-holding-memory|idle-tail|hang", severity!="info"}
              unless on (Hostname) time() - gpuwhy_update_timestamp_seconds > 300)
          unless on (hpc_job, user, namespace, pod, container, command)
          rate(gpuwhy_job_gpu_seconds_total{cause="working"}[10m]) > 0.05
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            Job {{ or $labels.hpc_job $labels.pod $labels.container $labels.command }} of
            {{ $labels.user }} has GPUs and does no work: {{ $labels.id }}.

      # More than one GPU's worth, and more than half of what the job has, lost to one cause.
      - alert: GpuJobWasteful
        expr: |
          sum by (hpc_job, user, namespace, pod, container, command, cause) (
            rate(gpuwhy_job_gpu_seconds_total{
              cause!~"working|unmeasured|never-used|idle-holding-memory|idle-tail|hang"}[30m])) > 1
          > on (hpc_job, user, namespace, pod, container, command) group_left
          sum by (hpc_job, user, namespace, pod, container, command) (
            rate(gpuwhy_job_gpu_seconds_total[30m])) / 2
        for: 30m
        labels: {severity: info}
        annotations:
          summary: >-
            Job {{ or $labels.hpc_job $labels.pod $labels.container $labels.command }} of
            {{ $labels.user }} loses {{ printf "%.1f" $value }} GPUs to {{ $labels.cause }}.
