export async function searchLogView(show) {
  show();
}
