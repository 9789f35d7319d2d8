# The classes of the glyphs data set, by Unicode's script, case and base letter.
latin_letter:
  capital_letter:
    capital_a_family:
    - capital_a
    - capital_a_with_circumflex
    - capital_a_with_diaeresis
    - capital_a_with_grave
    - capital_a_with_ring_above
    capital_c_family:
    - capital_c
    - capital_c_with_caron
    - capital_c_with_cedilla
    capital_e_family:
    - capital_e
    - capital_e_with_acute
    - capital_e_with_circumflex
    - capital_e_with_diaeresis
    - capital_e_with_ogonek
    capital_g_family:
    - capital_g
    - capital_g_with_breve
    - capital_g_with_circumflex
    capital_i_family:
    - capital_i
    - capital_i_with_acute
    - capital_i_with_circumflex
    - capital_i_with_diaeresis
    capital_k_family:
    - capital_k
    - capital_k_with_cedilla
    capital_n_family:
    - capital_n
    - capital_n_with_acute
    - capital_n_with_tilde
    capital_o_family:
    - capital_o
    - capital_o_with_acute
    - capital_o_with_circumflex
    - capital_o_with_diaeresis
    - capital_o_with_tilde
    capital_r_family:
    - capital_r
    - capital_r_with_acute
    - capital_r_with_caron
    capital_s_family:
    - capital_s
    - capital_s_with_acute
    - capital_s_with_caron
    capital_u_family:
    - capital_u
    - capital_u_with_circumflex
    - capital_u_with_diaeresis
    - capital_u_with_grave
    - capital_u_with_ring_above
    capital_w_family:
    - capital_w
    - capital_w_with_circumflex
    - capital_w_with_diaeresis
    capital_y_family:
    - capital_y
    - capital_y_with_acute
    - capital_y_with_diaeresis
    capital_z_family:
    - capital_z
    - capital_z_with_acute
    - capital_z_with_caron
  small_letter:
    small_a_family:
    - small_a
    - small_a_with_circumflex
    - small_a_with_diaeresis
    - small_a_with_grave
    - small_a_with_ring_above
    small_c_family:
    - small_c
    - small_c_with_caron
    - small_c_with_cedilla
    small_e_family:
    - small_e
    - small_e_with_acute
    - small_e_with_circumflex
    - small_e_with_diaeresis
    - small_e_with_ogonek
    small_g_family:
    - small_g
    - small_g_with_breve
    - small_g_with_circumflex
    small_i_family:
    - small_i
    - small_i_with_acute
    - small_i_with_circumflex
    - small_i_with_diaeresis
    small_k_family:
    - small_k
    - small_k_with_cedilla
    small_n_family:
    - small_n
    - small_n_with_acute
    - small_n_with_tilde
    small_o_family:
    - small_o
    - small_o_with_acute
    - small_o_with_circumflex
    - small_o_with_diaeresis
    - small_o_with_tilde
    small_r_family:
    - small_r
    - small_r_with_acute
    - small_r_with_caron
    small_s_family:
    - small_s
    - small_s_with_acute
    - small_s_with_caron
    small_u_family:
    - small_u
    - small_u_with_circumflex
    - small_u_with_diaeresis
    - small_u_with_grave
    - small_u_with_ring_above
    small_w_family:
    - small_w
    - small_w_with_circumflex
    - small_w_with_diaeresis
    small_y_family:
    - small_y
    - small_y_with_acute
    - small_y_with_diaeresis
    small_z_family:
    - small_z
    - small_z_with_acute
    - small_z_with_caron
