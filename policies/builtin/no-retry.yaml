status: {3xx: dead_letter, 4xx: dead_letter, 5xx: dead_letter, network: dead_letter}
max_attempts: 1
quick_retries: 0
pause: {after: 0}
