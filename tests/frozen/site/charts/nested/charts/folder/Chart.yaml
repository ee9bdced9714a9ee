apiVersion: v1
name: folder
version: 1.0.0
