# Scrapes a Muster cluster and loads its alert rules.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: muster
    # Once Muster has users, one with the role `read` is enough:
    # basic_auth: {username: prometheus, password_file: /etc/prometheus/muster-password}
    static_configs:
      - targets: ["127.0.0.1:8761"]
