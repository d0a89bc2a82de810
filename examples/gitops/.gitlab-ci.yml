# A merge request gets a viewer's token. OPERATOR_TOKEN is a protected variable, which only main gets.
default:
  tags: [clusterctl]

variables:
  CLUSTERCTL_SERVER: https://lab.example:7640
  MAX_EVICTIONS:
    description: How many jobs the apply may evict
    value: "0"

plan:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
  timeout: 10m
  script:
    - CLUSTERCTL_TOKEN=$VIEWER_TOKEN ./ci.sh plan
    - ./ci.sh comment-gitlab

apply:
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && ($CI_PIPELINE_SOURCE == "push" || $CI_PIPELINE_SOURCE == "web")
  timeout: 10m
  resource_group: apply
  # As a deployment, it falls under the setting "Prevent outdated deployment jobs".
  environment: lab
  script:
    - CLUSTERCTL_TOKEN=$OPERATOR_TOKEN ./ci.sh apply

drift:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  timeout: 10m
  script:
    - CLUSTERCTL_TOKEN=$OPERATOR_TOKEN ./ci.sh drift
