//! What the path of a file says about its part in a set of tables.

use std::path::{Component, Path, PathBuf};

/// Whether the name starts with a dot, as editors' lock files and macOS's `._*` files do.
pub fn is_hidden(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Whether the file is a `mapfile.csv`.
pub fn is_mapfile(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.eq_ignore_ascii_case("mapfile.csv"))
}

/// Whether the file is a map file or a JSON file, and not hidden.
pub fn is_table_file(path: &Path) -> bool {
    let is_json = path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    !is_hidden(path) && (is_json || is_mapfile(path))
}

/// Whether the file is in the kernel's `common/common`, which applies to every CPU.
pub fn is_common(path: &Path) -> bool {
    path.parent()
        .is_some_and(|directory| directory.ends_with("common/common"))
}

/// Whether the file is in one of the kernel's `sys` directories, which describe system PMUs.
pub fn is_system(path: &Path) -> bool {
    path.parent()
        .is_some_and(|directory| directory.ends_with("sys"))
}

/// `path` without `.`, `..` and a leading `/`, so that it stays below whatever it is joined to.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => normal.push(name),
            Component::ParentDir => {
                normal.pop();
            }
            _ => {}
        }
    }
    normal
}
