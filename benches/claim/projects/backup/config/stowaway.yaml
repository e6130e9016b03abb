storage:
  bucket: attic-cold-02
  region: eu-north-1
schedule:
  start_time: "03:40"
  retention_days: 45
log_level: info
