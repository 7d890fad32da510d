#cloud-config
# User data for an image that has confd's package. At first boot, confd renders facts about the
# instance. If that works, the confd service starts and keeps them current.
write_files:
  - path: /etc/confd/confd.toml
    content: |
      backend = "cloudinit"
  - path: /etc/confd/conf.d/instance.toml
    content: |
      [template]
      src = "instance.env.tmpl"
      dest = "/etc/instance.env"
      keys = ["/v1"]
      mode = "0644"
  - path: /etc/confd/templates/instance.env.tmpl
    content: |
      INSTANCE_ID={{getv "/v1/instance_id" | shellQuote}}
      CLOUD={{getv "/v1/cloud_name" | shellQuote}}
      REGION={{getv "/v1/region" "" | shellQuote}}
      ZONE={{getv "/v1/availability_zone" "" | shellQuote}}
runcmd:
  # Keep this on one line, because cloud-init continues after a failed command.
  # With --no-block, the boot does not wait for the service.
  - confd -onetime -wait 60s && systemctl enable --now --no-block confd.service
