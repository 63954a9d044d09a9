# Fetches a commit, builds its page, and serves that from a Deployment. If the rollout or the check fails, the release
# before it comes back. The repository needs a script `build`, which prints the page.
#   perdure submit build-and-deploy -p repository=https://git.example/site.git -p ref=main
apiVersion: perdure.dev/v1alpha1
kind: Workflow
metadata:
  name: build-and-deploy
spec:
  params:
    repository: {type: string}
    ref: {default: HEAD}
  concurrency: {key: site, policy: Queue}
  defaults: {timeout: 10m}
  steps:
    - name: source
      copy: {from: "${{ params.repository }}", ref: "${{ params.ref }}"}

    - name: build
      load: {$PERDURE_FILES/source: "${{ steps.source.output }}"}
      run: {workingDir: $PERDURE_FILES/source, command: [./build], output: stdout, format: text}
      cache: {}

    - name: page
      pod: &deployer {serviceAccountName: site-deployer}
      kubernetes:
        action: apply
        manifest:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: "site-${{ steps.source.output.commit }}"}
          data: {index.html: "${{ steps.build.output }}"}

    - name: before
      pod: *deployer
      kubernetes:
        action: get
        manifest: {apiVersion: apps/v1, kind: Deployment, metadata: {name: site}}

    - name: deploy
      needs: [before]
      pod: *deployer
      kubernetes:
        action: patch
        manifest:
          apiVersion: apps/v1
          kind: Deployment
          metadata: {name: site}
          spec:
            template:
              spec:
                volumes:
                  - name: page
                    configMap:
                      name: ${{ steps.page.output.metadata.name }}
                      optional: false
                      items:
                        - {key: index.html, path: index.html}
                        - {key: index.html, path: "${{ steps.source.output.commit }}.html"}
        until: &rolled-out >-
          ${{ [object.status.replicas, object.status.updatedReplicas, object.status.availableReplicas]
              .all(count, count == object.spec.replicas) }}
      undo:
        evenIfFailed: true
        pod: *deployer
        kubernetes:
          action: patch
          manifest: {apiVersion: apps/v1, kind: Deployment, metadata: {name: site}}
          operations: [{op: replace, path: /spec/template, value: "${{ steps.before.output.spec.template }}"}]
          until: *rolled-out

    # For a moment after a rollout, the Service still leads to the old Pod. So ask for a path that only the new one has.
    - name: check
      needs: [deploy]
      loop:
        count: 60
        until: ${{ steps.fetch.output.status == 200 }}
        steps:
          - {name: pause, wait: {for: 1s}}
          - name: fetch
            needs: [pause]
            http: {url: "http://site/${{ steps.source.output.commit }}.html", expect: [200, 404]}
            retry: {within: 1m, maxDelay: 2s}

    - name: refuse
      if: ${{ !steps.check.output.exists(answer, answer.status == 200 && answer.body.contains("<title>")) }}
      fail: the new page is not served, or has no title
  output: ${{ steps.source.output.commit }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: site
spec:
  selector: {matchLabels: {app: site}}
  template:
    metadata: {labels: {app: site}}
    spec:
      terminationGracePeriodSeconds: 0
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: web
          image: busybox:1.36
          command: [httpd, -f, -p, "8080", -h, /www]
          volumeMounts: [{name: page, mountPath: /www}]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumes: [{name: page, configMap: {name: site, optional: true}}]
---
apiVersion: v1
kind: Service
metadata:
  name: site
spec:
  selector: {app: site}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: site-deployer
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: site-deployer
rules:
  - {apiGroups: [apps], resources: [deployments], resourceNames: [site], verbs: [get, watch, patch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: site-deployer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: site-deployer}
subjects: [{kind: ServiceAccount, name: site-deployer}]
