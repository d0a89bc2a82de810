# Scrapes each server of one cluster. Put two files beside this one:
#
#   clusterctl token create --role viewer prometheus > clusterctl.token
#   cp .clusterctl/ca.pem clusterctl-ca.pem        # from a server's data directory
#
# For a server on loopback with no TLS, leave out scheme and tls_config.

global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  # The rules take each job whose name starts with "clusterctl" for one cluster.
  - job_name: clusterctl
    scheme: https
    authorization:
      credentials_file: clusterctl.token
    tls_config:
      ca_file: clusterctl-ca.pem
    static_configs:
      # Every server by its own name, and not through a load balancer.
      - targets: ["head-1:7640", "head-2:7640", "head-3:7640"]
