apiVersion: v1
name: composed
version: 1.0.0
