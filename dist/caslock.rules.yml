# Alerting rules for Prometheus. Add this file to rule_files.
groups:
  - name: caslock
    rules:
      # The same as `caslock check --missed 4h`. Allow more time than your longest job takes.
      - alert: CaslockJobMissed
        expr: caslock_job_late_seconds > 4 * 3600
        annotations:
          summary: '{{ $labels.name }} was due {{ $value | humanizeDuration }} ago, and has not succeeded'

      # Without this, a wrong table or a failed scrape would look like no job being late.
      - alert: CaslockUnwatched
        expr: absent(caslock_table_exists == 1)
        for: 10m
        annotations:
          summary: caslock metrics is down, or cannot read its table

      # So would a wrong --prefix, or a table that no job uses. Drop this if you have no jobs.
      - alert: CaslockNoJobs
        expr: caslock_jobs == 0
        for: 10m
        annotations:
          summary: caslock metrics finds no job with a schedule or a period
