"""Everything that touches menpo. It runs in worker processes only.

menpofit needs names that NumPy and SciPy have dropped, and putting them back changes those
libraries for the whole process. Points here are (y, x), as menpo has them.
"""

import warnings
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from faceland_baselines.hog import dense_hog

Arrays = dict[str, NDArray[Any]]
_fitter: Any = None


@cache
def _menpo() -> Any:
    import cv2
    import scipy.integrate

    cv2.setNumThreads(1)
    warnings.simplefilter("ignore")
    vars(np).update(Inf=np.inf, alltrue=np.all)
    vars(scipy.integrate).update(simps=scipy.integrate.simpson)
    import_module("menpofit.aam")
    return import_module("menpo")


def _image(crop: NDArray[Any], points: NDArray[Any] | None = None) -> Any:
    image = _menpo().image.Image(crop.astype(np.float32))
    if points is not None:
        image.landmarks["face"] = _menpo().shape.PointCloud(points)
    return image


def _build(settings: Any, images: list[Any], reference: Any = None) -> Any:
    features = _menpo().feature
    hog = features.ndfeature(
        lambda pixels: dense_hog(pixels[0], settings.cell, settings.bins, settings.signed)
    )
    options = {
        "holistic_features": hog if settings.features == "hog" else features.igo,
        "diagonal": None if reference else settings.diagonal,
        "reference_shape": reference,
        "scales": tuple(settings.scales),
    }
    models = import_module("menpofit.aam")
    if settings.patch:
        return models.PatchAAM(images, "face", patch_shape=(settings.patch,) * 2, **options)
    return models.HolisticAAM(images, "face", **options)


def train(settings: Any, crops: NDArray[Any], points: NDArray[Any]) -> Arrays:
    """The reference shape and each scale's two PCA models, as plain arrays."""
    aam = _build(settings, [_image(crop, shape) for crop, shape in zip(crops, points, strict=True)])
    arrays = {"reference": aam.reference_shape.points}
    for scale, (shape, appearance) in enumerate(
        zip(aam.shape_models, aam.appearance_models, strict=True)
    ):
        for name, model in (("shape", shape.model), ("appearance", appearance)):
            model.trim_components(settings.variance)
            arrays[f"{name}{scale}.mean"] = model.mean().as_vector()
            arrays[f"{name}{scale}.components"] = model.components
            arrays[f"{name}{scale}.eigenvalues"] = model.eigenvalues
    return {name: np.ascontiguousarray(array) for name, array in arrays.items()}


def prepare(settings: Any, arrays: Arrays) -> None:
    """Rebuild the fitter: a model of noise on the same reference shape takes the stored PCAs."""
    global _fitter
    menpo, random = _menpo(), np.random.default_rng(0)
    reference = menpo.shape.PointCloud(arrays["reference"])
    inside = reference.points - reference.points.min(axis=0) + 20
    side = int(inside.max()) + 20
    noise = [
        _image(random.random((side, side)), inside + random.random(inside.shape)) for _ in range(8)
    ]
    aam = _build(settings, noise, reference)

    def pca(name: str, template: Any) -> Any:
        mean = template.from_vector(arrays[f"{name}.mean"])
        components, eigenvalues = arrays[f"{name}.components"], arrays[f"{name}.eigenvalues"]
        return menpo.model.PCAModel.init_from_components(
            components.copy(), eigenvalues, mean, 2, True
        )

    for scale in range(aam.n_scales):
        aam.shape_models[scale] = type(aam.shape_models[scale])(pca(f"shape{scale}", reference))
        aam.appearance_models[scale] = pca(
            f"appearance{scale}", aam.appearance_models[scale].mean()
        )
    models = import_module("menpofit.aam")
    sampling: Any = np.int64(settings.sampling)
    if settings.patch:
        sampling = np.zeros((settings.patch,) * 2, bool)
        sampling[:: settings.sampling, :: settings.sampling] = True
    _fitter = models.LucasKanadeAAMFitter(aam, models.WibergInverseCompositional, sampling=sampling)


def fit(crop: NDArray[Any], start: NDArray[Any], iterations: int) -> NDArray[Any]:
    """NaN where the fit breaks down, which counts as a missed face."""
    try:
        result = _fitter.fit_from_shape(_image(crop), _menpo().shape.PointCloud(start), iterations)
    except np.linalg.LinAlgError, ValueError:
        return np.full(start.shape, np.nan)
    return np.asarray(result.final_shape.points)
