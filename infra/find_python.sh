#!/bin/sh
# Prints the path of an interpreter of the version in .python-version. If none is installed, uv
# downloads one into its own directory. PYTHON names an interpreter to try first.
set -u
version=$(cat "$(dirname "$0")/../.python-version")

print_if_version_matches() {
    "$1" -c 'import sys
if "%d.%d" % sys.version_info[:2] != sys.argv[1]: sys.exit(1)
print(sys.executable)' "$version" 2> /dev/null
}

for candidate in "${PYTHON:-python$version}" "python$version" python3; do
    print_if_version_matches "$candidate" && exit 0
done

# Outside the checkout, so that .python-version does not disable a version manager's python3.
temporary_directory=$(mktemp -d)
trap 'rm -rf "$temporary_directory"' EXIT
cd "$temporary_directory" || exit 1
uv=$(command -v uv) || {
    python3 -m venv uv && uv/bin/pip install --quiet uv
    uv=uv/bin/uv
} > /dev/null 2>&1
"$uv" python find --system "$version" 2> /dev/null && exit 0
"$uv" python install --quiet --no-bin "$version" 2> /dev/null \
    && "$uv" python find --system "$version" && exit 0

echo "protorad needs Python $version: install it (https://www.python.org/downloads/), or pass PYTHON=/path/to/python$version." >&2
exit 1
