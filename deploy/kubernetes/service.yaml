# For publishers only. The admin listener is reached with "kubectl port-forward".
apiVersion: v1
kind: Service
metadata:
  name: hopgate
spec:
  selector: {app.kubernetes.io/name: hopgate}
  ports:
    - {name: http, port: 80, targetPort: http}
