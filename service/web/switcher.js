export async function showSwitcher() {}
