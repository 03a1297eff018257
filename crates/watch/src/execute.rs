//! Sends one of the engine's requests.

use crate::{Api, Target};
use http::Method;
use podgroup_engine::{Failure, Op, Reply, Request};
use podgroup_index::{Encoding, Resource, groups_named_by};
use std::collections::BTreeSet;

/// Only the new resource version is read of a marked pod, and this is the cheapest reply that has it.
const METADATA_AS_PROTOBUF: &str = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

impl Api {
    pub async fn execute(&self, Request { key, op }: &Request) -> Result<Reply, Failure> {
        let namespace = Some(&*key.namespace);
        let groups = || Target::new(key.format.contract().api_version, "podgroups", namespace);
        let group = || groups().object(&key.name.to_string());
        let pods = || Target::new("v1", "pods", namespace);
        let object = match op {
            Op::ReadWorkload {
                kind, reference, ..
            } => {
                let url = Target::new(&kind.api_version, &kind.resource, namespace)
                    .object(&reference.name);
                self.get(&url, Resource::Workloads(kind.clone()).encoding())
                    .await
            }
            Op::ReadGroup { .. } => self.get(&group(), Encoding::Json).await,
            Op::Create { body, .. } => self.write(Method::POST, &groups().path, body).await,
            Op::Update { body, .. } => self.write(Method::PATCH, &group(), body).await,
            Op::Delete { body, .. } => self.write(Method::DELETE, &group(), body).await,
            Op::Mark { body, pod, .. } => {
                self.call(
                    Method::PATCH,
                    &pods().object(pod),
                    METADATA_AS_PROTOBUF,
                    Some(body),
                )
                .await
            }
            Op::Look => return self.look(pods()).await,
        };
        object.map(Reply::Object)
    }

    async fn look(&self, pods: Target) -> Result<Reply, Failure> {
        let (mut named, mut unreadable) = (BTreeSet::new(), None);
        self.list(&pods.encoded_as(Encoding::Metadata), |pod| {
            match pod.metadata() {
                Ok(metadata) => named.extend(groups_named_by(&metadata)),
                Err(cause) => unreadable = Some(Failure::new(0, cause)),
            }
        })
        .await?;
        unreadable.map_or(Ok(Reply::Named(named)), Err)
    }
}
