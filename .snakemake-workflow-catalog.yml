usage:
  mandatory-flags:
    desc: Install the package first, with `pip install .`; the rules use no other environment.
    flags: ""
  software-stack-deployment:
    conda: false
    apptainer: false
    apptainer+conda: false
  report: true
