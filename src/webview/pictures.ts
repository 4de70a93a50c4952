import type { Image } from '../agent/messages.ts';

export const MAX_PICTURES = 20;
/** The service scales a larger picture down to this anyway. */
const MAX_SIDE_PX = 1568;
/** Every later request carries the picture again. At this size a JPEG is always far below the service's limit. */
const MAX_PNG_BYTES = 2 ** 20;

/** A pasted picture as a model can take it. Rejects if it is not one that the browser can read. */
export async function pictureOf(file: Blob): Promise<Image> {
  const bitmap = await createImageBitmap(file);
  const scale = Math.min(MAX_SIDE_PX / Math.max(bitmap.width, bitmap.height), 1);
  const scaled = (side: number): number => Math.max(Math.round(side * scale), 1);
  const canvas = new OffscreenCanvas(scaled(bitmap.width), scaled(bitmap.height));
  const pen = canvas.getContext('2d') as OffscreenCanvasRenderingContext2D;
  Object.assign(pen, { fillStyle: 'white', imageSmoothingQuality: 'high' });
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  bitmap.close();
  const png = await canvas.convertToBlob();
  const blob = png.size <= MAX_PNG_BYTES ? png : await canvas.convertToBlob({ type: 'image/jpeg', quality: 0.85 });
  const url = await new Promise<string>((resolve, reject) => {
    const reader = new FileReader();
    Object.assign(reader, { onload: () => resolve(String(reader.result)), onerror: reject });
    reader.readAsDataURL(blob);
  });
  return { mediaType: blob === png ? 'image/png' : 'image/jpeg', data: url.slice(url.indexOf(',') + 1) };
}
