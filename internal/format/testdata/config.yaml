# Réglages
sites:
  - name: alpha
    kind: slurm
    ssh: alpha-login
    setup: "module load café"
    poll: 2m
    max_bids: 20
    reserve: false
    queues:
      - {partition: batch, account: a1}
  - name: desk
    kind: local
    cores: 2
limits: {rate: 1500, upload: 2G}
