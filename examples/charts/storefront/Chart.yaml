apiVersion: v2
name: storefront
description: The shop's web front end.
version: 1.3.0
appVersion: 2.4.0
kubeVersion: ">=1.27.0-0"
