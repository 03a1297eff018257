#![cfg(test)]

mod crds;
mod domains;
mod json;
mod names;
mod parts;
mod selector;
mod status;

use podgroup_plan::Resources;

fn resources(pairs: &[(&str, &str)]) -> Resources {
    let parse = |&(name, amount): &(&str, &str)| (name.into(), amount.parse().unwrap());
    pairs.iter().map(parse).collect()
}
