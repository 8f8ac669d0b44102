# Set neither sample_limit nor a rule group's limit: passing one drops every alert, on just the day that matters.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: tailwatch
    authorization:
      # Create this file with the token of a user whose role is `read`. It can be empty for a daemon on loopback.
      credentials_file: tailwatch.token
    static_configs:
      # List every replica or shard. The rules merge them.
      - targets: ["tailwatch:19750"]
