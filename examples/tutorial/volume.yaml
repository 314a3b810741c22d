---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: shop-data
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  hostPath: {path: /var/lib/shop}
