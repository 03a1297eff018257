//! Sends one of the engine's requests to the API server.

use http::Method;
use podgroup_client::Client;
use podgroup_engine::{Action, ListedMembers, Request, Response};
use podgroup_plan::{GroupName, Text};
use podgroup_watchers::{GroupKey, PodGroupWatcher, Watcher, WorkloadWatcher, mark_of};
use podgroup_wire::{ApiError, Collection, Encoding};
use std::collections::BTreeSet;

pub async fn send(
    client: &Client,
    Request { key, action }: &Request,
) -> Result<Response, ApiError> {
    let groups = || PodGroupWatcher { format: key.format }.collection(Some(&key.namespace));
    let group_url = || groups().object_url(&key.name.to_string());
    let object = match action {
        Action::GetWorkload {
            kind, reference, ..
        }
        | Action::GetOwner { kind, reference } => {
            let watcher = WorkloadWatcher { kind: kind.clone() };
            let (url, encoding) = watcher.request_for(&key.namespace, &reference.name);
            client.get(&url, encoding).await?
        }
        Action::GetGroup { .. } => client.get(&group_url(), Encoding::Json).await?,
        Action::CreateGroup { body, .. } => {
            client.write(Method::POST, &groups().path, body).await?
        }
        Action::UpdateGroup { body, .. } => client.write(Method::PATCH, &group_url(), body).await?,
        Action::DeleteGroup { body, .. } => {
            client.write(Method::DELETE, &group_url(), body).await?
        }
        Action::MarkPod { body, name, .. } => {
            // Only the pod's new resource version is needed, and this is the cheapest response that has it.
            let url = Collection::pods(&key.namespace).object_url(name);
            client
                .request(
                    Method::PATCH,
                    &url,
                    Encoding::MetadataAsProtobuf,
                    Some(body),
                )
                .await?
        }
        Action::EvictPod { body, name, .. } => {
            let url = Collection::pods(&key.namespace).object_url(name) + "/eviction";
            client.write(Method::POST, &url, body).await?
        }
        Action::ListMembers { groups } => {
            return Ok(Response::Members(
                list_members(client, &key.namespace, groups).await?,
            ));
        }
        Action::ListPods => {
            return Ok(Response::ReferencedGroups(
                referenced_groups(client, &key.namespace).await?,
            ));
        }
    };
    Ok(Response::Object(object))
}

/// A pod that cannot be read is left out. The result then differs from the cache, which prevents the eviction.
async fn list_members(
    client: &Client,
    namespace: &Text,
    groups: &[GroupKey],
) -> Result<ListedMembers, ApiError> {
    let mut members = ListedMembers::new(namespace, groups);
    let pods = Collection::pods(namespace).encoded_as(Encoding::Protobuf);
    let listed = client.list(&pods, |object| {
        if let Ok(pod) = object.decode() {
            members.add(&pod);
        }
    });
    listed.await?;
    Ok(members)
}

/// Returns the groups of ours that any pod of the namespace names, in any format.
/// It fails if a pod cannot be read, because that pod may be the one that needs a group.
async fn referenced_groups(
    client: &Client,
    namespace: &str,
) -> Result<BTreeSet<GroupName>, ApiError> {
    let mut groups = BTreeSet::new();
    let mut unreadable = None;
    let pods = Collection::pods(namespace).encoded_as(Encoding::MetadataAsJson);
    let listed = client.list(&pods, |pod| match pod.metadata() {
        Ok(metadata) => {
            let marks = podgroup_formats::ALL
                .into_iter()
                .filter_map(|format| mark_of(&metadata, format));
            groups.extend(marks.filter_map(GroupName::parse));
        }
        Err(cause) => unreadable = Some(cause),
    });
    listed.await?;
    match unreadable {
        Some(cause) => Err(cause.into()),
        None => Ok(groups),
    }
}
