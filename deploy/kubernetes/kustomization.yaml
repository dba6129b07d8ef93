# Not yet run on a cluster. See docs/install.md, also for the Secret `tidemark`, which you make first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [coordinator.yaml, worker.yaml]
images:
  - {name: tidemark, newName: registry.example.com/tidemark, newTag: latest} # where you pushed it
