apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: evidax
  labels: { app.kubernetes.io/name: evidax }
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: evidax }
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 70 }
  # Clients find a new pod only as their connections age out, within about five minutes.
  behavior:
    scaleUp:
      policies:
        - { type: Percent, value: 100, periodSeconds: 420 }
    scaleDown:
      stabilizationWindowSeconds: 900
      policies:
        - { type: Pods, value: 1, periodSeconds: 120 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: evidax
  labels: { app.kubernetes.io/name: evidax }
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: evidax }
