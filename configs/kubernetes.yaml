# kubectl apply -f configs/kubernetes.yaml
# Build the image from any Python image with `pip install` of this project, and put your table on the
# volume claim `dwkmeans-data`, which every pod must be able to mount. A job that is evicted resumes.
apiVersion: v1
kind: Service
metadata: {name: dwkmeans-scheduler}
spec:
  selector: {app: dwkmeans-scheduler}
  ports: [{port: 8786}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: dwkmeans-scheduler}
spec:
  selector: {matchLabels: {app: dwkmeans-scheduler}}
  template:
    metadata: {labels: {app: dwkmeans-scheduler}}
    spec:
      containers:
        - name: scheduler
          image: my-registry/dwkmeans
          command: [dask, scheduler, --host, 0.0.0.0, --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:0"]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: dwkmeans-worker}
spec:
  replicas: 8
  selector: {matchLabels: {app: dwkmeans-worker}}
  template:
    metadata: {labels: {app: dwkmeans-worker}}
    spec:
      volumes: [{name: data, persistentVolumeClaim: {claimName: dwkmeans-data}}]
      containers:
        - name: worker
          image: my-registry/dwkmeans
          command: [dask, worker, "tcp://dwkmeans-scheduler:8786", --nthreads, "2", --memory-limit, 4GiB, --no-nanny,
                    --no-dashboard, --dashboard-address, "127.0.0.1:0"]
          resources: {limits: {cpu: "2", memory: 4Gi}}
          volumeMounts: [{name: data, mountPath: /mnt}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: dwkmeans-fit}
spec:
  backoffLimit: 6
  template:
    spec:
      restartPolicy: Never
      volumes: [{name: data, persistentVolumeClaim: {claimName: dwkmeans-data}}]
      containers:
        - name: fit
          image: my-registry/dwkmeans
          command: [dwkmeans, fit, /mnt/data.zarr, -k, "8", -o, /mnt/run, --scheduler, "tcp://dwkmeans-scheduler:8786",
                    --wait, "600"]
          volumeMounts: [{name: data, mountPath: /mnt}]
