apiVersion: v1
kind: Secret
metadata:
  name: db-ca
data:
  ca.crt: {{ (genCA "db" 365).Cert | b64enc }}
---
apiVersion: v1
kind: Secret
metadata:
  name: db
stringData:
  httpd.conf: {{ printf "/:shop:%s" (required "a password is needed" .Values.password) | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: db
spec:
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: db
          image: {{ .Values.image | quote }}
          command: [httpd, -f, -p, "8080", -h, /ca, -c, /config/httpd.conf]
          readinessProbe:
            tcpSocket: {port: 8080}
            periodSeconds: 1
          volumeMounts:
            - {name: ca, mountPath: /ca}
            - {name: config, mountPath: /config}
      volumes:
        - {name: ca, secret: {secretName: db-ca}}
        - {name: config, secret: {secretName: db}}
---
apiVersion: v1
kind: Service
metadata:
  name: db
spec:
  selector: {app: db}
  ports:
    - port: 8080
