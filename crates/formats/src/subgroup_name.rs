//! Turns the names of roles and replicas into names that every scheduler accepts for a sub-group.
//!
//! Pods store these names in a label, so a change here would split running gangs.

use podgroup_plan::short_hash;

/// Two names and the separator have to fit in a label value, which has at most 63 characters.
const MAX_CHARACTERS: usize = 30;
const MAX_CHARACTERS_BEFORE_HASH: usize = 20;
/// No single name contains this, so a replica's name always shows which role it belongs to.
const SEPARATOR: &str = "--";
/// KAI puts a pod without a label in the sub-group of this name.
pub(crate) const UNLABELLED: &str = "default";

/// Returns a lower-case DNS label. Names that differ in more than their case give different results.
pub(crate) fn of_role(role: &str) -> String {
    dns_label(&role.to_ascii_lowercase())
}

pub(crate) fn of_replica(role: &str, replica: &str) -> String {
    format!("{}{SEPARATOR}{}", of_role(role), dns_label(replica))
}

/// Returns what the names of a role's segments begin with, as in `worker--by4-`. A segment's number follows.
/// The size is a part of it, so that a pod's label shows whether it is out of date.
pub(crate) fn prefix_of_segments(role: &str, replica: Option<&str>, size: u32) -> String {
    let replica = match replica {
        None => String::new(),
        Some(name) if name.len() <= 8 && dns_label(name) == name => format!("{name}-"),
        Some(name) => format!("{}-", short_hash(name)),
    };
    format!("{}{SEPARATOR}{replica}by{size}-", of_role(role))
}

/// Returns the number of the segment that has this name, if it is a segment's.
pub(crate) fn segment_number(subgroup: &str) -> Option<u32> {
    let mut words = subgroup.split_once(SEPARATOR)?.1.rsplit('-');
    let number = words.next()?.parse().ok()?;
    words.next()?.strip_prefix("by")?.parse::<u32>().ok()?;
    Some(number)
}

/// Returns the name that stands for the replicas that the gang needs, but that have no pod yet.
/// `role_leaf` is the name that [`of_role`] has given.
pub(crate) fn of_awaited_replicas(role_leaf: &str) -> String {
    format!("{role_leaf}{SEPARATOR}not{SEPARATOR}created")
}

/// Returns the name of the parent of several roles.
pub(crate) fn of_topology_group(group: &str) -> String {
    format!("{}{SEPARATOR}all{SEPARATOR}roles", of_role(group))
}

/// Returns the name that [`of_role`] gives to the role that a sub-group belongs to.
pub(crate) fn role_part(subgroup: &str) -> &str {
    subgroup.split(SEPARATOR).next().unwrap_or(subgroup)
}

fn dns_label(text: &str) -> String {
    let is_plain = |character: char| character.is_ascii_lowercase() || character.is_ascii_digit();
    let words = || text.split('-');
    let is_valid = words().all(|word| !word.is_empty() && word.chars().all(is_plain));
    if is_valid && text.len() <= MAX_CHARACTERS && text != UNLABELLED {
        return text.into();
    }
    let plain_characters = text.chars().filter(|character| is_plain(*character));
    let readable: String = plain_characters.take(MAX_CHARACTERS_BEFORE_HASH).collect();
    let readable = if readable.is_empty() {
        "role"
    } else {
        &readable
    };
    format!("{readable}-{}", short_hash(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_distinct_dns_labels() {
        let long = "a".repeat(200);
        let longer = "a".repeat(201);
        let roles = [
            "gpu", "a_b", "a.b", "a--b", "-a", "*", "", "default", "é", &long, &longer,
        ];
        let mut names = std::collections::BTreeSet::new();
        for role in roles {
            for name in [
                of_role(role),
                of_replica(role, role),
                format!("{}21474", prefix_of_segments(role, Some(role), 100_000)),
                of_awaited_replicas(&of_role(role)),
            ] {
                let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
                assert!(name.len() <= 63 && name.bytes().all(is_allowed), "{name}");
                assert_eq!(name.trim_matches('-'), name);
                assert_eq!(role_part(&name), of_role(role));
                assert!(name != UNLABELLED && names.insert(name));
            }
        }
        assert_eq!(of_replica("Worker", "gpu-x7k2p"), "worker--gpu-x7k2p");
    }
}
