# The deb and the rpm. packaging/dist sets the variables.
name: confd
arch: ${ARCH}
version: ${NUMBER}
version_schema: none
release: "1"
section: admin
maintainer: The confd project
description: Keeps config files in sync with a key-value store
homepage: https://github.com/confd/confd
license: MIT
recommends: [ca-certificates]
rpm:
  buildhost: localhost
contents:
  - {src: "${BUILT}/confd", expand: true, dst: /usr/bin/confd, file_info: {mode: 0755}}
  - {src: "${BUILT}/confd-backend-asg", expand: true, dst: /usr/bin/confd-backend-asg, file_info: {mode: 0755}}
  - {src: "${BUILT}/confd-backend-heat", expand: true, dst: /usr/bin/confd-backend-heat, file_info: {mode: 0755}}
  - {src: packaging/confd.service, dst: /usr/lib/systemd/system/confd.service, file_info: {mode: 0644}}
  - {src: packaging/confd.toml, dst: /etc/confd/confd.toml, type: config|noreplace, file_info: {mode: 0644}}
  - {src: packaging/completion/confd.bash, dst: /usr/share/bash-completion/completions/confd, file_info: {mode: 0644}}
  - {src: packaging/completion/confd.zsh, dst: /usr/share/zsh/vendor-completions/_confd, packager: deb, file_info: {mode: 0644}}
  - {src: packaging/completion/confd.zsh, dst: /usr/share/zsh/site-functions/_confd, packager: rpm, file_info: {mode: 0644}}
  - {src: LICENSE, dst: /usr/share/doc/confd/copyright, file_info: {mode: 0644}}
  - {dst: /etc/confd, type: dir, file_info: {mode: 0755}}
  - {dst: /etc/confd/conf.d, type: dir, file_info: {mode: 0755}}
  - {dst: /etc/confd/templates, type: dir, file_info: {mode: 0755}}
scripts:
  postinstall: packaging/scripts/postinstall
  preremove: packaging/scripts/preremove
  postremove: packaging/scripts/postremove
