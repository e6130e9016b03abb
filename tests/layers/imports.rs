//! Finds which file each of a crate's files takes names from.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use syn::{ItemMod, ItemUse, UseTree, Visibility, visit::Visit};

/// A path inside a crate, such as `["driver", "job"]`. `lib.rs` has the empty one.
pub type Module = Vec<String>;

/// The paths that one file names, as they are written there.
#[derive(Default)]
struct Names {
    used: Vec<Vec<String>>,
    /// A file does not depend on these. Whoever takes one from it depends on where it is defined.
    reexported: Vec<Vec<String>>,
}

/// Each module that has a file, with the modules that define what it uses.
pub fn of_crate(source: &Path) -> BTreeMap<Module, BTreeSet<Module>> {
    let mut files = BTreeMap::new();
    read_folder(source, &[], &mut files);
    let mut imports = BTreeMap::new();
    for (module, names) in &files {
        let sources = names.used.iter().filter_map(|path| defining_module(&files, module, path));
        imports.insert(module.clone(), sources.filter(|source| source != module).collect());
    }
    imports
}

fn read_folder(folder: &Path, parent: &[String], files: &mut BTreeMap<Module, Names>) {
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        if name.ends_with("tests") {
            continue;
        }
        let mut module = parent.to_vec();
        if name != "lib" && name != "mod" {
            module.push(name);
        }
        if path.is_dir() {
            read_folder(&path, &module, files);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let mut names = Names::default();
            names.visit_file(&syn::parse_file(&fs::read_to_string(&path).unwrap()).unwrap());
            files.insert(module, names);
        }
    }
}

/// `None` for a path that leads out of the crate, or to a name that is already in scope.
fn defining_module(
    files: &BTreeMap<Module, Names>,
    from: &Module,
    path: &[String],
) -> Option<Module> {
    let mut module = from.clone();
    for (index, segment) in path.iter().enumerate() {
        let child = [&module[..], std::slice::from_ref(segment)].concat();
        if segment == "crate" {
            module.clear();
        } else if segment == "super" {
            module.pop();
        } else if files.contains_key(&child) {
            module = child;
        } else if index == 0 {
            return None;
        } else {
            // What comes through `lib.rs` is not followed, so that it is reported.
            let mut reexported = files[&module].reexported.iter();
            return match reexported.find(|path| path.last() == Some(segment)) {
                Some(path) if !module.is_empty() => defining_module(files, &module, path),
                _ => Some(module),
            };
        }
    }
    Some(module)
}

impl Visit<'_> for Names {
    fn visit_item_use(&mut self, item: &ItemUse) {
        let is_private = matches!(item.vis, Visibility::Inherited);
        let paths = if is_private { &mut self.used } else { &mut self.reexported };
        flatten(&item.tree, &[], paths);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.used.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        syn::visit::visit_path(self, path);
    }

    /// A module inside a file has another `super`, and is too small to matter.
    fn visit_item_mod(&mut self, _: &ItemMod) {}
}

fn flatten(tree: &UseTree, prefix: &[String], paths: &mut Vec<Vec<String>>) {
    let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
    match tree {
        UseTree::Path(path) => flatten(&path.tree, &with(&path.ident), paths),
        UseTree::Name(name) => paths.push(with(&name.ident)),
        UseTree::Rename(rename) => paths.push(with(&rename.ident)),
        UseTree::Glob(_) => paths.push(prefix.to_vec()),
        UseTree::Group(group) => {
            for tree in &group.items {
                flatten(tree, prefix, paths);
            }
        }
    }
}
