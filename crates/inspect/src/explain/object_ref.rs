//! The object that the user named on the command line.

const SHORT_NAMES: [(&str, &str); 9] = [
    ("po", "pod"),
    ("pg", "podgroup"),
    ("deploy", "deployment"),
    ("rs", "replicaset"),
    ("sts", "statefulset"),
    ("ds", "daemonset"),
    ("cj", "cronjob"),
    ("rc", "replicationcontroller"),
    ("lws", "leaderworkerset"),
];

pub struct ObjectRef {
    /// The kind in lower case. It may be singular or plural.
    pub kind: String,
    pub name: String,
    /// What follows a colon in the name. `list` adds that to tell a workload's gangs apart.
    pub variant: Option<String>,
}

impl ObjectRef {
    /// Accepts what kubectl does: `KIND/NAME` or `KIND NAME`, with a short name or an API group.
    pub fn parse(object: &str, name: Option<&str>) -> anyhow::Result<Self> {
        let (resource, name) = match (object.split_once('/'), name) {
            (Some((resource, name)), None) if !name.is_empty() => (resource, name),
            (None, Some(name)) => (object, name),
            _ => anyhow::bail!("name one object as KIND/NAME, such as pod/web-0 or job/train"),
        };
        let without_api_group = resource
            .split('.')
            .next()
            .unwrap_or(resource)
            .to_lowercase();
        let kind = match SHORT_NAMES
            .iter()
            .find(|(short, _)| *short == without_api_group)
        {
            Some((_, long)) => (*long).to_owned(),
            None => without_api_group,
        };
        let (name, variant) = name
            .rsplit_once(':')
            .map_or((name, None), |(name, variant)| (name, Some(variant)));
        Ok(Self {
            kind,
            name: name.into(),
            variant: variant.map(Into::into),
        })
    }

    pub fn is_kind(&self, kind: &str) -> bool {
        let ending = self.kind.strip_prefix(&kind.to_lowercase());
        matches!(ending, Some("" | "s" | "es"))
    }

    /// Returns the name as it was typed.
    pub fn whole_name(&self) -> String {
        Vec::from_iter([&*self.name].into_iter().chain(self.variant.as_deref())).join(":")
    }

    pub fn is(&self, kind: &str, name: &str) -> bool {
        self.is_kind(kind) && self.name == name
    }
}
