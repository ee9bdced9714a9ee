apiVersion: v2
name: web
version: 1.0.0
dependencies:
  - {name: common, version: ^1, repository: "file://../common"}
