---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
spec:
  volumeName: shop-data
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
