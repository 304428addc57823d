artifact_location: file:///tmp/wt/steps/mlruns/0
creation_time: 1798912800793
experiment_id: '0'
last_update_time: 1798912800793
lifecycle_stage: active
name: Default
