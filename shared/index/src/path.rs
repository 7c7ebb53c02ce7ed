//! Paths from the repository root, as `/`-separated text. The root itself is `.`.

pub const ROOT: &str = ".";

/// Appends a plain name or a clean relative path.
pub fn child(directory: &str, name: &str) -> String {
    if directory == ROOT { name.to_owned() } else { [directory, "/", name].concat() }
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or(ROOT, |(parent, _)| parent)
}

pub fn name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub fn segments(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split('/').filter(|segment| !matches!(*segment, "" | "."))
}

/// The path itself, then each directory above it, ending with the root.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| (*path != ROOT).then(|| parent(path)))
}

/// The rest of `path` after `directory`, if it is below it.
pub fn below<'a>(directory: &str, path: &'a str) -> Option<&'a str> {
    if directory == ROOT { Some(path) } else { path.strip_prefix(directory)?.strip_prefix('/') }
}

pub fn contains(directory: &str, path: &str) -> bool {
    directory == path || below(directory, path).is_some()
}

/// Joins by text alone, as Terraform does. `None` if the result is above the root.
pub fn join(directory: &str, relative: &str) -> Option<String> {
    let mut joined: Vec<&str> = segments(directory).collect();
    for segment in segments(relative) {
        if segment == ".." {
            joined.pop()?;
        } else {
            joined.push(segment);
        }
    }
    Some(if joined.is_empty() { ROOT.to_owned() } else { joined.join("/") })
}

/// A path in `weir.toml`: from the root if it starts with `/`, else from `directory`.
pub fn configured(directory: &str, path: &str) -> Option<String> {
    join(if path.starts_with('/') { ROOT } else { directory }, path)
}

/// The way from one directory to another.
pub fn relative(from: &str, to: &str) -> String {
    let shared = segments(from).zip(segments(to)).take_while(|(left, right)| left == right).count();
    let way: Vec<_> = segments(from).skip(shared).map(|_| "..").chain(segments(to).skip(shared)).collect();
    if way.is_empty() { ROOT.to_owned() } else { way.join("/") }
}
