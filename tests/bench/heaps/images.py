"""scikit-image and SciPy on a megapixel: large arrays, and C code that calls malloc."""

import numpy as np
from skimage.filters import gaussian, sobel
from skimage.measure import label, regionprops

image = gaussian(np.random.default_rng(1).random((1000, 1000)), 6)
edges = sobel(image)
labels = label(image > 0.51)
areas = [region.area for region in regionprops(labels)]
