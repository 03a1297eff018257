//! Holds the manual's links and its table of annotations to what exists.

#![cfg(test)]

use podgroup_e2e::in_repository;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| {
            if path.is_dir() {
                files_under(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap()
}

/// Returns the anchor that GitHub gives a heading.
fn anchor_of(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase();
    words
        .replace(|c: char| !c.is_alphanumeric() && !"-_ ".contains(c), "")
        .replace(' ', "-")
}

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    let mut pages = files_under(&in_repository("docs"));
    pages.retain(|path| path.extension().unwrap() == "md");
    let readme = in_repository("README.md");
    for page in pages.iter().chain([&readme]) {
        for rest in read(page)
            .split("](")
            .skip(1)
            .filter(|rest| !rest.starts_with("http"))
        {
            let link = rest.split(')').next().unwrap();
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let has_anchor = || {
                read(&target)
                    .lines()
                    .any(|line| line.starts_with('#') && anchor_of(line) == anchor)
            };
            assert!(
                target.exists() && (anchor.is_empty() || has_anchor()),
                "{page:?} links to {link}"
            );
        }
    }
    for page in pages {
        let name = page.strip_prefix(in_repository("")).unwrap().display();
        assert!(
            read(&readme).contains(&format!("({name})")),
            "the README lacks {name}"
        );
    }
}

/// Returns the keys of annotations and labels that stand between two `quote`s.
fn keys_in(text: &str, quote: char) -> BTreeSet<String> {
    const DOMAINS: [&str; 6] = [
        "podgroup-controller",
        "volcano.sh",
        "kai.scheduler",
        "k8s.io",
        "koordinator.sh",
        "runai",
    ];
    const RESOURCES: [&str; 2] = ["volcano.sh/vgpu-memory", "koordinator.sh/gpu-core"];
    let is_key = |word: &&str| {
        word.split_once('/').is_some_and(|(domain, name)| {
            let is_word = |text: &str| {
                !text.is_empty()
                    && text
                        .chars()
                        .all(|c| c.is_ascii_lowercase() || ".-".contains(c))
            };
            is_word(domain) && is_word(name) && DOMAINS.iter().any(|known| domain.ends_with(known))
        })
    };
    let keys = text
        .split(quote)
        .filter(is_key)
        .filter(|key| !RESOURCES.contains(key));
    keys.map(Into::into).collect()
}

#[test]
fn the_table_of_annotations_has_exactly_those_of_the_code() {
    let crates = ["plan", "formats", "watchers", "engine", "webhook"];
    let sources = crates
        .iter()
        .flat_map(|name| files_under(&in_repository(&format!("crates/{name}/src"))));
    let in_code: BTreeSet<_> = sources
        .flat_map(|path| keys_in(&read(&path), '"'))
        .collect();
    let in_table = keys_in(&read(&in_repository("docs/reference/annotations.md")), '`');
    assert!(in_code.contains(podgroup_plan::keys::SKIP));
    let difference: Vec<_> = in_code.symmetric_difference(&in_table).collect();
    assert!(difference.is_empty(), "{difference:?}");
}
