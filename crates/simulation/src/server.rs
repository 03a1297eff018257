//! How the model's API server answers the engine's requests.

use crate::cluster::{Cluster, GROUPS, PODS};
use crate::controllers::terminate_as;
use crate::revision::Revision;
use crate::workload::CONTROLLER;
use http::StatusCode;
use podgroup_engine::{Action, ListedMembers, Request, Response};
use podgroup_plan::GroupName;
use podgroup_wire::ApiError;
use serde_json::Value;
use std::rc::Rc;

impl Cluster {
    pub fn serve(&mut self, Request { key, action }: &Request) -> Result<Response, ApiError> {
        let namespace = &*key.namespace;
        let group = self.find(GROUPS, namespace, &key.name.to_string());
        let object = match action {
            Action::GetWorkload {
                kind, reference, ..
            }
            | Action::GetOwner { kind, reference } => {
                self.find(&kind.resource, namespace, &reference.name)?
            }
            Action::GetGroup { .. } => group?,
            Action::ListPods => {
                let pods = self.all(PODS);
                let marks = pods
                    .iter()
                    .filter(|pod| pod.namespace == namespace)
                    .filter_map(|pod| pod.mark());
                return Ok(Response::ReferencedGroups(
                    marks.filter_map(GroupName::parse).collect(),
                ));
            }
            Action::ListMembers { groups } => {
                let mut members = ListedMembers::new(&key.namespace, groups);
                for pod in self
                    .all(PODS)
                    .iter()
                    .filter(|pod| pod.namespace == namespace)
                {
                    members.add(&pod.encoded.decode()?);
                }
                return Ok(Response::Members(members));
            }
            Action::EvictPod { body, name, .. } => {
                let pod = self.find(PODS, namespace, name)?;
                check_preconditions(&pod, &body["deleteOptions"]["preconditions"])?;
                match pod.is_live() {
                    true => self.edit(&pod, terminate_as(CONTROLLER)),
                    false => pod,
                }
            }
            Action::CreateGroup { body, .. } => self
                .create(GROUPS, namespace, body.clone())
                .ok_or_else(conflict)?,
            Action::UpdateGroup { body, .. } => self.patch(&group?, body)?,
            Action::MarkPod { body, name, .. } => {
                self.patch(&self.find(PODS, namespace, name)?, body)?
            }
            Action::DeleteGroup { body, .. } => {
                let group = group?;
                check_preconditions(&group, &body["preconditions"])?;
                self.delete(&group);
                group
            }
        };
        Ok(Response::Object(object.encoded.clone()))
    }

    fn find(&self, resource: &str, namespace: &str, name: &str) -> Result<Rc<Revision>, ApiError> {
        self.get(resource, namespace, name).ok_or_else(|| {
            ApiError::with_status(
                StatusCode::NOT_FOUND,
                format!("{resource} \"{name}\" not found"),
            )
        })
    }

    fn patch(&mut self, object: &Rc<Revision>, patch: &Value) -> Result<Rc<Revision>, ApiError> {
        check_preconditions(object, &patch["metadata"])?;
        Ok(self.edit(object, |value| json_patch::merge(value, patch)))
    }
}

fn check_preconditions(object: &Revision, preconditions: &Value) -> Result<(), ApiError> {
    let holds = |field: &str| {
        preconditions[field].is_null() || preconditions[field] == object.value["metadata"][field]
    };
    if holds("uid") && holds("resourceVersion") {
        Ok(())
    } else {
        Err(conflict())
    }
}

fn conflict() -> ApiError {
    ApiError::with_status(StatusCode::CONFLICT, "conflict")
}
