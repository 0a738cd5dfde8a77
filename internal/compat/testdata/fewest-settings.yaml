# Each kind of site with no more than it needs, so that the rest takes its defaults.
sites:
  - {name: slurm, ssh: login.example.org}
  - {name: gridengine, kind: gridengine}
  - {name: pbs, kind: pbs}
  - {name: htcondor, kind: htcondor}
  - {name: kubernetes, kind: kubernetes}
  - {name: host, kind: host, ssh: box.example.org}
  - {name: local, kind: local, cores: 2} # or they would be those of the machine
  - {name: lease, kind: lease, acquire: ./rent, release: ./return, expire: poweroff, cores: 4}
  - {name: berth, kind: berth, url: "https://berth.example.org", token_file: /etc/berth/partner}
  - {name: tes, kind: tes, url: "https://tes.example.org"}
