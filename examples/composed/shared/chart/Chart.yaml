---
apiVersion: v2
name: db
description: Plays a database. It answers only those who know its password.
version: 1.0.0
