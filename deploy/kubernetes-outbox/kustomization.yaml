# The same replicas as a StatefulSet, each with a volume for its outbox.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../kubernetes]
patches:
  - target: {kind: Deployment, name: hopgate}
    options: {allowKindChange: true}
    patch: |
      - {op: replace, path: /kind, value: StatefulSet}
      - {op: remove, path: /spec/strategy}
      - {op: add, path: /spec/serviceName, value: hopgate}
      - {op: add, path: /spec/podManagementPolicy, value: Parallel}
      - {op: add, path: /spec/template/spec/containers/0/volumeMounts/-, value: {name: outbox, mountPath: /var/lib/hopgate}}
      - op: add
        path: /spec/volumeClaimTemplates
        value:
          - metadata: {name: outbox}
            spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 3Gi}}}
