image:
  tag: 2.5.0-rc.1
ingress:
  host: dev.shop.example.com
