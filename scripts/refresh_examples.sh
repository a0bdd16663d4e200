#!/bin/bash
# Retrain the stored network outputs that `fbench demo` scores.
set -euo pipefail
cd "$(dirname "$0")/.."
runs=$(mktemp -d)
trap 'rm -rf "$runs"' EXIT

for name in dan lkr; do
    fbench run $name -p demo-landmarks -o "$runs" --preset smoke --name $name-smoke
    cp "$runs/demo-landmarks/$name-smoke/preds.json" protocols/demo/demo-landmarks.$name-smoke.json
done
fbench run cdl -p demo-recognition -o "$runs" --preset smoke --name cdl-smoke
cp "$runs/demo-recognition/cdl-smoke/embeddings.npz" protocols/demo/demo-recognition.cdl-smoke.npz
