# Every key, with a value that is not its default. Add to this file, and take nothing from it.
sites:
  - name: alpha
    kind: slurm
    ssh: -p 2222 me@alpha.example.org
    ssh_options: [-o, ConnectTimeout=5]
    open_to: [ann]
    workdir: /scratch/me/berth
    shared: false
    node_workdir: /local/berth
    env: {SLURM_CONF: /etc/slurm/alpha.conf}
    setup: module load gcc
    paths: {IMAGENET: /data/imagenet}
    container: apptainer
    attributes: [{partitions: [gpu], nodes: "n[1-2]", Clock: 2600}]
    capabilities: [job-type=mpi]
    poll: 2m
    max_idle: 90s
    max_bids: 7
    queues: [batch, {partition: gpu, account: a1, qos: high, price: 0.2}]
    drop_options: [mem]
    add_options: [--mem-per-cpu=2G]
    plugin_options: [x11-forward]
    reserve: false
    security: 2
    os: linux
    speed: 1.5
    price: {core_hour: 0.05, gpu_hour: 1.20}
    penalty: 50%
    allowance: {cost: 500, core_hours: 10000, gpu_hours: 100, since: "2027-01-01T00:00:00Z"}
  - {name: desk, kind: local, cores: 2, price: 0.01, penalty: 5.00, allowance: 20}
  - name: lab
    hosts: [a.example.org, {name: b, ssh: me@b.example.org, cores: 8, speed: 2, workdir: ~/work}]
  - {name: cloud, kind: lease, acquire: ./rent, release: ./return, expire: poweroff, startup: 3m, cores: 16, gpus: 1}
  - {name: pods, kind: kubernetes, kubeconfig: /etc/berth/kubeconfig, context: research, image: "debian:12", pod: /etc/berth/pod.yaml}
  - {name: partner, kind: berth, url: "https://berth.example.org:7443", token_file: /etc/berth/partner, pin: "sha256//AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="}
  - {name: tasks, kind: tes, url: "https://tes.example.org", storage: "s3://lab/berth/", image: "debian:12", cores: 32}
links:
  - {between: [alpha, desk], bandwidth: 10Gbps, latency: 2ms}

policy: rank
race: {max_bids: 3, widen_after: 20s}
rank: {cores: 2, free_cores: 3, backlog: 5, slowdown: 0.5}
slots: {policy: grs, confidence: 90%}
grs: {offset: 10m, cutoff: 0.5}
agreements: {order: laf, hold: 2m, penalty: 25%}

listen: "127.0.0.1:7443"
url: https://desk.example.org:7443
tls_cert: /etc/berth/cert.pem
tls_key: /etc/berth/key.pem
database: postgres://berth@db.example.org/berth
files: /srv/berth
key_file: /etc/berth/secret.key
oidc: {issuer: https://id.example.org, client_id: berth, user_claim: email, groups_claim: roles, users: [lab], operators: [staff], session: 8h}
allow: {urls: [https://data.example.org/public/], paths: ["/data/users/{user}"], lend_s3: true}
limits: {rate: 100, concurrent: 50, upload: 500M, storage: 4G}
quotas:
  users:
    "*": {cores: 64, jobs: 100}
    ann: {share: 2, spend: {core_hours: 50000}}
  projects:
    climate: {members: [ann, bob], cores: 512, spend: 2000}
notify:
  - {webhook: https://hooks.example.org/berth, secret_file: /etc/berth/hook, on: [failed], users: [ann]}
  - {email: ops@example.org}
  - {command: ./page}
smtp: {server: "mail.example.org:587", from: berth@example.org, user: berth, password_file: /etc/berth/smtp, domains: [example.org]}
