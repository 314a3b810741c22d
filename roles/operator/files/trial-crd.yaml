---
# As loose as Katib's own CRD, so that a Trial means the same under both. The operator validates.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: trials.kubeflow.org
  labels:
    app.kubernetes.io/name: slipway-operator
spec:
  group: kubeflow.org
  scope: Namespaced
  names:
    kind: Trial
    singular: trial
    plural: trials
    categories: [all, kubeflow, katib]
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: ".status.conditions[-1:].type"}
        - {name: Objective, type: string, jsonPath: .spec.objective.objectiveMetricName}
        # The operator puts the objective first among the metrics.
        - {name: Min, type: string, jsonPath: ".status.observation.metrics[0].min"}
        - {name: Max, type: string, jsonPath: ".status.observation.metrics[0].max"}
        - {name: Latest, type: string, jsonPath: ".status.observation.metrics[0].latest"}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: ".status.conditions[-1:].message", priority: 1}
      schema:
        openAPIV3Schema:
          description: A Trial runs a job once and reports the metrics that the job printed.
          type: object
          x-kubernetes-preserve-unknown-fields: true
          properties:
            spec:
              description: The job, and what to read from its log.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                objective:
                  description: >-
                    `type` (minimize or maximize) and `objectiveMetricName`; optionally `goal`,
                    `additionalMetricNames` and `metricStrategies`.
                  x-kubernetes-preserve-unknown-fields: true
                runSpec:
                  description: The job, by default a batch/v1 Job. It gets the Trial's name and namespace.
                  x-kubernetes-preserve-unknown-fields: true
                retainRun:
                  description: Keep the job after the Trial has ended. The default is false.
                  x-kubernetes-preserve-unknown-fields: true
                primaryContainerName:
                  description: The container whose log is read. It may be left out if the job has only one.
                  x-kubernetes-preserve-unknown-fields: true
                primaryPodLabels:
                  description: Only the logs of the job's Pods that have all these labels are read.
                  x-kubernetes-preserve-unknown-fields: true
                successCondition:
                  description: A GJSON expression that matches the job once it has succeeded.
                  x-kubernetes-preserve-unknown-fields: true
                failureCondition:
                  description: A GJSON expression that matches the job once it has failed. It is tested first.
                  x-kubernetes-preserve-unknown-fields: true
                metricsCollector:
                  description: >-
                    By default lines such as loss=0.3 are read. `source.filter.metricsFormat` lists other regular
                    expressions, and `source.fileSystemPath.format` may be JSON. With `collector.kind` File, the file
                    at `source.fileSystemPath.path` is read in place of the log.
                  x-kubernetes-preserve-unknown-fields: true
                earlyStoppingRules:
                  description: >-
                    The job is stopped once all of these are met. Each has a metric's `name`, a `comparison` (equal,
                    less or greater), a `value`, and optionally the `startStep`, which is the sample to test.
                  x-kubernetes-preserve-unknown-fields: true
                parameterAssignments:
                  description: Names and values that describe this run. They are not put into the job.
                  x-kubernetes-preserve-unknown-fields: true
            status:
              description: Its `conditions`, the last of which is its state, and its `observation`.
              type: object
              x-kubernetes-preserve-unknown-fields: true
