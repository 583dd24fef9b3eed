retry: in_process
tiers: [1s, 5s, 30s, 2m]
max_attempts: 6
