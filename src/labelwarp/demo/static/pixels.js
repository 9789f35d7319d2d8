// From a photo to the model's input, with Pillow's arithmetic. A canvas resizes with another filter,
// which changes answers, so here it only copies.
"use strict";

const BAND = 256; // rows read at a time: phones refuse a canvas as large as their photos
const ONE = 2 ** 22; // Pillow's weights are whole multiples of 1 / ONE

/** Decode a file, upright. Models before preprocessing 3 ignore colour profiles. */
function decoded(file, { version }) {
  return createImageBitmap(file, { colorSpaceConversion: version >= 3 ? "default" : "none" });
}

/** The input (size, size, 3): the whole frame squeezed, or in preprocessing 1 the central square. */
async function modelInput(file, bitmap, { size, version }) {
  const [first, second] = new Uint8Array(await file.slice(0, 2).arrayBuffer());
  // labelwarp decodes a large JPEG at a half, a quarter or an eighth of its size.
  const room = first === 0xff && second === 0xd8 && version > 1 ? Math.min(bitmap.width, bitmap.height) / (2 * size) : 1;
  const image = shrunk(bitmap, [8, 4, 2].find((factor) => factor <= room) ?? 1);
  const side = version > 1 ? Infinity : Math.min(image.width, image.height);
  return resampledAndTransposed(resampledAndTransposed(image, side, size), side, size).pixels;
}

/** RGB bytes on white, each the mean of a square of `factor` pixels a side. */
function shrunk(bitmap, factor) {
  const [width, height] = [Math.ceil(bitmap.width / factor), Math.ceil(bitmap.height / factor)];
  const pixels = new Uint8ClampedArray(width * height * 3);
  const canvas = Object.assign(document.createElement("canvas"), { width: bitmap.width, height: BAND });
  const context = Object.assign(canvas.getContext("2d", { willReadFrequently: true }), { fillStyle: "white" });
  for (let top = 0, at = 0; top < bitmap.height; top += BAND) {
    context.fillRect(0, 0, bitmap.width, BAND);
    context.drawImage(bitmap, 0, -top);
    const band = context.getImageData(0, 0, bitmap.width, Math.min(BAND, bitmap.height - top));
    const { data, width: columns, height: rows } = band;
    for (let y = 0; y < rows; y += factor) {
      for (let x = 0; x < columns; x += factor) {
        const bottom = Math.min(y + factor, rows), right = Math.min(x + factor, columns);
        for (let channel = 0; channel < 3; channel++) {
          let sum = 0;
          for (let row = y; row < bottom; row++) {
            for (let column = x; column < right; column++) sum += data[4 * (row * columns + column) + channel];
          }
          pixels[at++] = sum / ((bottom - y) * (right - x));
        }
      }
    }
  }
  return { pixels, width, height };
}

/** Resize the central `side` pixels of each row to `size`. Rows become columns, so a second call does the rest. */
function resampledAndTransposed({ pixels, width, height }, side, size) {
  const result = new Uint8ClampedArray(size * height * 3);
  const span = Math.min(side, width), step = span / size, stretch = Math.max(step, 1);
  for (let x = 0, at = 0; x < size; x++) {
    const centre = (width - span) / 2 + (x + 0.5) * step;
    const start = Math.max(0, Math.trunc(centre - 2 * stretch + 0.5));
    const length = Math.min(width, Math.trunc(centre + 2 * stretch + 0.5)) - start;
    const curve = Float64Array.from({ length }, (_, tap) => bicubic(Math.abs(start + tap + 0.5 - centre) / stretch));
    const total = curve.reduce((sum, value) => sum + value);
    const weights = curve.map((value) => Math.trunc((value / total) * ONE + Math.sign(value) / 2));
    for (let y = 0; y < height; y++) {
      for (let channel = 0; channel < 3; channel++) {
        let sum = ONE / 2;
        for (let tap = 0; tap < length; tap++) sum += weights[tap] * pixels[3 * (y * width + start + tap) + channel];
        result[at++] = Math.floor(sum / ONE);
      }
    }
  }
  return { pixels: result, width: height, height: size };
}

/** The cubic kernel of Keys (1981), with a = −1/2. */
function bicubic(distance) {
  if (distance < 1) return (1.5 * distance - 2.5) * distance ** 2 + 1;
  return distance < 2 ? ((2.5 - 0.5 * distance) * distance - 4) * distance + 2 : 0;
}
