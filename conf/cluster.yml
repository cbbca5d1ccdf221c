# Three nodes from one file. The profile picks the node:
#
#   musterd --config conf/cluster.yml --spring.profiles.active=a    (then b and c)
#
# They share this machine. For three machines, list their host names, give
# each its address and a password, and drop the ports below.

server:
  address: 127.0.0.1
eureka:
  client:
    service-url:
      # The same list for every node and every client: a node recognises itself.
      defaultZone: http://127.0.0.1:8761/eureka/,http://127.0.0.1:8762/eureka/,http://127.0.0.1:8763/eureka/
---
spring.config.activate.on-profile: a
server.port: 8761
muster.state-dir: state/a
---
spring.config.activate.on-profile: b
server.port: 8762
muster.state-dir: state/b
---
spring.config.activate.on-profile: c
server.port: 8763
muster.state-dir: state/c
