# Headless: a cluster IP would tie each HTTP/2 connection, and all its calls, to one pod.
# This name resolves to every ready pod, and clients spread their calls over them.
apiVersion: v1
kind: Service
metadata:
  name: evidax
  labels: { app.kubernetes.io/name: evidax }
spec:
  clusterIP: None
  selector: { app.kubernetes.io/name: evidax }
  ports:
    - { name: grpc, port: 50051, targetPort: grpc }
