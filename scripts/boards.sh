#!/bin/bash
# Train and score every row of the boards: scripts/boards.sh OUTPUT
# It needs the datasets puj, london, cufs and chips imported, and takes many hours on one core.
# Run it again to resume. DLIB_PYTHON names a Python that has dlib and face-recognition-models.
set -euo pipefail
project=$(realpath "$(dirname "$0")/..")
output=${1:?name the output folder}
export OMP_NUM_THREADS=1
seeds=(--seed 0 --seed 1 --seed 2)
run() { fbench run "$@" --preset cpu -o "$output/boards"; }

run thermal-detector -p chips
run mean-shape aam aam-patch thermal-landmarks -p puj-landmarks
run dan siamese llr lkr rpt faceland -p puj-landmarks "${seeds[@]}"
run faceland --name faceland-scratch --set trunk= -p puj-landmarks "${seeds[@]}"

run pixels hog faceland-id lightcnn softmax relevance ranking softmax-mmd softmax-cmd \
    softmax-ranking cdl -p cufs-student

puj=$(python -c "from faceland_bench.datasets import store; print(store.locate('puj'))")
fbench detect "$puj" -o "$output/puj-faces.csv"
aligned=(-p puj-sensors --landmarks "$output/puj-faces.csv")
run pixels hog faceland-id "${aligned[@]}"
run softmax cdl "${aligned[@]}" "${seeds[@]}"

if [ -n "${DLIB_PYTHON:-}" ]; then
    entry=$output/boards/puj-sensors/dlib
    mkdir -p "$entry"
    "$DLIB_PYTHON" "$project/scripts/dlib_embeddings.py" "$output/puj-faces.csv" "$puj" "$entry/embeddings.npz"
    fbench score "$entry/embeddings.npz" -p puj-sensors --name dlib -o "$entry/result.json"
fi

# The other third-party models' predictions are kept in the project.
for entry in chips/yolov5n-face chips/yunet puj-landmarks/yolov5n-face; do
    mkdir -p "$output/boards/$entry"
    cp "$project/results/$entry/preds.json" "$output/boards/$entry/"
    fbench score "$output/boards/$entry/preds.json" -p "${entry%/*}" -o "$output/boards/$entry/result.json"
done

fbench study few-images --preset cpu -o "$output/study"
