//! Reads manifests from files, folders and standard input.

use anyhow::Context;
use podgroup_config::{Lines, read_file, yaml};
use serde_json::Value;
use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

const MAX_FILE_MIB: usize = 16;
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

pub struct Manifest {
    /// The file and the line, such as `job.yaml:1`.
    pub location: String,
    pub object: Value,
    origin: Origin,
}

/// Where a manifest is in its file.
#[derive(Clone)]
struct Origin {
    /// The file is parsed for its lines only when one is asked for.
    documents: Rc<LazyCell<DocumentLines, Box<dyn FnOnce() -> DocumentLines>>>,
    first_line: u64,
    /// The way from the document to the manifest, which may be an item of a `List`.
    path: Vec<String>,
}

type DocumentLines = Option<BTreeMap<u64, Lines>>;

impl Manifest {
    pub fn with_object(&self, object: Value) -> Self {
        Self {
            location: self.location.clone(),
            object,
            origin: self.origin.clone(),
        }
    }

    /// Returns the line of a field, or else that of the manifest.
    pub fn line_of(&self, path: &[String]) -> u64 {
        let Origin {
            documents,
            first_line,
            path: to_manifest,
        } = &self.origin;
        let document = LazyCell::force(documents)
            .as_ref()
            .and_then(|all| all.get(first_line));
        let line = document.and_then(|lines| lines.line_of(&[to_manifest, path].concat()));
        line.unwrap_or(*first_line)
    }
}

/// Adds the manifests at `path`. A folder is read to any depth.
pub fn read(path: &Path, manifests: &mut Vec<Manifest>) -> anyhow::Result<()> {
    let name = if path == "-" {
        "standard input".into()
    } else {
        path.display().to_string()
    };
    if path.is_dir() {
        for entry in folder_entries(path).with_context(|| format!("cannot read {name}"))? {
            read(&entry, manifests)?;
        }
        return Ok(());
    }
    let bytes = read_file(path, MAX_FILE_MIB).with_context(|| format!("cannot read {name}"))?;
    let documents = yaml::documents(&bytes, MAX_FILE_MIB).with_context(|| name.clone())?;
    let find_lines: Box<dyn FnOnce() -> DocumentLines> =
        Box::new(move || yaml::lines_of_documents(&bytes, MAX_FILE_MIB));
    let lines = Rc::new(LazyCell::new(find_lines));
    for (first_line, mut document) in documents {
        make_whole_numbers_integers(&mut document);
        let origin = Origin {
            documents: lines.clone(),
            first_line,
            path: Vec::new(),
        };
        add_document(&format!("{name}:{first_line}"), origin, document, manifests)?;
    }
    Ok(())
}

/// Returns a folder's manifest files and subfolders, sorted by name.
fn folder_entries(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        let is_hidden = path
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let is_wanted = if path.is_dir() {
            // A link to a folder could form a cycle.
            !path.is_symlink()
        } else {
            path.extension().is_some_and(|extension| {
                EXTENSIONS
                    .iter()
                    .any(|known| extension.eq_ignore_ascii_case(known))
            })
        };
        if is_wanted && !is_hidden {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

/// kubectl sends `4.0` as `4`, so the API server accepts it where it wants an integer.
fn make_whole_numbers_integers(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => {
            if let Some(float) = number.as_f64()
                && (float as i64) as f64 == float
            {
                *number = (float as i64).into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(make_whole_numbers_integers),
        Value::Object(fields) => fields.values_mut().for_each(make_whole_numbers_integers),
        _ => {}
    }
}

/// Adds one manifest, or each item of a `List`.
fn add_document(
    location: &str,
    origin: Origin,
    mut object: Value,
    manifests: &mut Vec<Manifest>,
) -> anyhow::Result<()> {
    let (Some(_), Some(kind)) = (object["apiVersion"].as_str(), object["kind"].as_str()) else {
        anyhow::bail!("{location}: this is not a manifest, because it lacks apiVersion or kind");
    };
    let is_list = kind.ends_with("List") && object.get("items").is_some();
    let item_kind = kind.trim_end_matches("List").to_owned();
    if !is_list {
        manifests.push(Manifest {
            location: location.into(),
            object,
            origin,
        });
    } else if let Value::Array(items) = object["items"].take() {
        // The API server leaves these two out of the items of a `PodList` and its like.
        for (position, mut item) in items.into_iter().enumerate() {
            if let Some(fields) = item.as_object_mut()
                && !item_kind.is_empty()
            {
                fields.entry("kind").or_insert(item_kind.clone().into());
                fields
                    .entry("apiVersion")
                    .or_insert(object["apiVersion"].clone());
            }
            let mut origin = origin.clone();
            origin.path.extend(["items".into(), position.to_string()]);
            add_document(location, origin, item, manifests)?;
        }
    }
    Ok(())
}
