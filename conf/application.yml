# A lone Muster node. `musterd --help` lists every setting, and
# `musterd --config FILE --check-config` says what becomes of each key here.

server:
  # Only this machine can connect. To serve others, set a password below,
  # then change this to 0.0.0.0 or to the address of one interface.
  address: 127.0.0.1
  port: 8761
  # ssl:
  #   certificate: /etc/muster/tls/node.crt
  #   certificate-private-key: /etc/muster/tls/node.key

# muster:
#   # Keeps the registry across restarts.
#   state-dir: /var/lib/muster
#   # With any user, clients log in: http://services:PASSWORD@host:8761/eureka/
#   users:
#     services:
#       role: write
#       password-file: /etc/muster/services.password

logging:
  level:
    root: info
