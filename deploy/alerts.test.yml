rule_files: [alerts.yml]

tests:
  - name: nodes
    interval: 1m
    input_series:
      - {series: 'gpuwhy_up{Hostname="sound"}', values: 1x40}
      - {series: 'gpuwhy_up{Hostname="gone"}', values: 1x5 stale}
      - {series: 'gpuwhy_up{Hostname="stuck"}', values: 1x5 0x35}
      - {series: 'gpuwhy_up{Hostname="driverless"}', values: 0x40}
      - {series: 'gpuwhy_up{Hostname="reloaded"}', values: 1x17 0x2 1x20}
      - {series: 'gpuwhy_update_timestamp_seconds{Hostname="sound"}', values: 0+60x40}
      - {series: 'gpuwhy_update_timestamp_seconds{Hostname="frozen"}', values: 0x40}
      - {series: 'gpuwhy_sample_age_seconds{Hostname="sound",gpu="0",UUID="a"}', values: 1x40}
      - {series: 'gpuwhy_sample_age_seconds{Hostname="stuck",gpu="1",UUID="b"}', values: 1x5 60+60x35}
      - {series: 'gpuwhy_finding{Hostname="hot",id="throttled",severity="warning"}', values: 1x40}
      - {series: 'gpuwhy_finding{Hostname="cooled",user="ann",id="throttled",severity="warning"}', values: 1x40}
      - {series: 'gpuwhy_finding{Hostname="riser",user="ann",id="slow-link",severity="warning"}', values: 1x40}
      - {series: 'gpuwhy_finding{Hostname="sound",id="throttled",severity="info"}', values: 1x40}
    alert_rule_test:
      - eval_time: 20m
        alertname: GpuExporterGone
        exp_alerts:
          - exp_labels: {Hostname: gone, severity: warning}
            exp_annotations: {summary: gpuwhy on gone is no longer scraped.}
      - eval_time: 20m
        alertname: GpuExporterFrozen
        exp_alerts:
          - exp_labels: {Hostname: frozen, severity: warning}
            exp_annotations: {summary: gpuwhy on frozen has stopped updating its figures.}
      - eval_time: 20m
        alertname: GpuNotAnswering
        exp_alerts:
          - exp_labels: {Hostname: stuck, gpu: "1", UUID: b, severity: critical}
            exp_annotations: {summary: GPU 1 of stuck gives no readings.}
      - eval_time: 20m
        alertname: GpuDriverUnusable
        exp_alerts:
          - exp_labels: {Hostname: driverless, severity: critical}
            exp_annotations: {summary: The GPUs of driverless cannot be read. Run gpuwhy doctor there.}
      - {eval_time: 10m, alertname: GpuNodeFinding, exp_alerts: []}
      - eval_time: 20m
        alertname: GpuNodeFinding
        exp_alerts:
          - exp_labels: {Hostname: hot, id: throttled, severity: warning}
            exp_annotations: {summary: hot has the finding throttled. Run gpuwhy there.}
          - exp_labels: {Hostname: riser, id: slow-link, severity: warning}
            exp_annotations: {summary: riser has the finding slow-link. Run gpuwhy there.}

  - name: an Xid alerts for a while, unless a program caused it
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_XID_ERRORS{Hostname="n",gpu="0",UUID="a"}', values: 0x4 79 45x40}
      - {series: 'gpuwhy_xid_errors_total{Hostname="n",gpu="0",UUID="a"}', values: 0x4 1x40}
      - {series: 'DCGM_FI_DEV_XID_ERRORS{Hostname="n",gpu="1",UUID="b"}', values: 0x4 31x40}
      - {series: 'gpuwhy_xid_errors_total{Hostname="n",gpu="1",UUID="b"}', values: 0x4 1x40}
      - {series: 'gpuwhy_finding{Hostname="n",id="gpu-error",severity="error"}', values: _x5 1x40}
      - {series: 'DCGM_FI_DEV_XID_ERRORS{Hostname="killed",gpu="0",UUID="c"}', values: 0x4 45x40}
      - {series: 'gpuwhy_xid_errors_total{Hostname="killed",gpu="0",UUID="c"}', values: 0x4 1x40}
    alert_rule_test:
      - {eval_time: 3m, alertname: GpuXid, exp_alerts: []}
      - eval_time: 6m
        alertname: GpuXid
        exp_alerts:
          - exp_labels: {Hostname: "n", gpu: "0", UUID: a, severity: critical}
            exp_annotations: {summary: GPU 0 of n reported an error. Its last Xid is 45.}
      - {eval_time: 30m, alertname: GpuXid, exp_alerts: []}

  - name: a job alerts once, however many nodes it has
    interval: 1m
    input_series:
      - {series: 'gpuwhy_finding{Hostname="a",hpc_job="1",user="ann",id="never-used",severity="warning"}', values: 1x90}
      - {series: 'gpuwhy_finding{Hostname="b",hpc_job="1",user="ann",id="never-used",severity="warning"}', values: 1x90}
      - {series: 'gpuwhy_finding{Hostname="a",hpc_job="2",user="bob",id="never-used",severity="warning"}', values: 1x5 stale}
      - {series: 'gpuwhy_finding{Hostname="a",hpc_job="3",user="di",id="idle-holding-memory",severity="warning"}', values: 1x90}
      - {series: 'gpuwhy_finding{Hostname="frozen",hpc_job="5",user="flo",id="idle-tail",severity="warning"}', values: 1x90}
      - {series: 'gpuwhy_update_timestamp_seconds{Hostname="frozen"}', values: 0x90}
      - {series: 'gpuwhy_update_timestamp_seconds{Hostname="a"}', values: 0+60x90}
      - {series: 'gpuwhy_job_gpu_seconds_total{Hostname="a",hpc_job="1",user="ann",cause="never-used"}', values: 0+240x90}
      - {series: 'gpuwhy_job_gpu_seconds_total{Hostname="a",pod="web-0",user="cy",cause="input-cpu"}', values: 0+90x90}
      - {series: 'gpuwhy_job_gpu_seconds_total{Hostname="b",pod="web-0",user="cy",cause="input-cpu"}', values: 0+90x90}
      - {series: 'gpuwhy_job_gpu_seconds_total{Hostname="a",pod="web-0",user="cy",cause="working"}', values: 0+60x90}
      - {series: 'gpuwhy_job_gpu_seconds_total{Hostname="a",hpc_job="3",user="di",cause="input-io"}', values: 0+120x90}
      - {series: 'gpuwhy_job_gpu_seconds_total{Hostname="a",hpc_job="3",user="di",cause="working"}', values: 0+840x90}
      - {series: 'gpuwhy_job_gpu_seconds_total{Hostname="a",hpc_job="4",user="ed",cause="unmeasured"}', values: 0+240x90}
    alert_rule_test:
      - eval_time: 80m
        alertname: GpuJobIdle
        exp_alerts:
          - exp_labels: {hpc_job: "1", user: ann, id: never-used, severity: warning}
            exp_annotations: {summary: "Job 1 of ann has GPUs and does no work: never-used."}
      - eval_time: 80m
        alertname: GpuJobWasteful
        exp_alerts:
          - exp_labels: {pod: web-0, user: cy, cause: input-cpu, severity: info}
            exp_annotations: {summary: Job web-0 of cy loses 3.0 GPUs to input-cpu.}
